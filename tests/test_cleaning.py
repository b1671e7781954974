"""From a raw reply to a sentence or a list."""

import pytest

from cupl_plugin.generate import cleaning


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("\n\nA cat is furry. It purrs.", "A cat is furry."),
        ("A St. Bernard is 3 ft. tall. More.", "A St. Bernard is 3 ft. tall."),
        ("A cat is furry.,", "A cat is furry."),
        ("It has 2.5 cm claws. More.", "It has 2.5 cm claws."),
        ("The U.S. flag, e.g. on a pole, is red. More.", "The U.S. flag, e.g. on a pole, is red."),
        ("It is 3 ft. It is red.", "It is 3 ft."),
        ("It is shaped like a V. The rest is red.", "It is shaped like a V."),
        ("Sure! Here's a description:\n\n**A cat** is *furry*. More.", "A cat is furry."),
        ("Certainly, here is one sentence: A cat is furry.", "A cat is furry."),
        ("I'd be happy to help! A cat is furry.", "A cat is furry."),
        ("## Cat\n\n1. **Fur:** Cats have soft fur.\n2. Tails", "Cats have soft fur."),
        ("**Cat**\n---\nA cat has these:\n- pointed ears\n- a tail", "pointed ears."),
        ('Caption: "A cat naps. So sweet."', "A cat naps."),
        ("<think>Hm. Cats.</think>```\nA [cat](http://x.y) is \x1b[31mred", "A cat is red."),
        ("Well-groomed poodles are curly,", "Well-groomed poodles are curly."),
        ("猫很小。它有毛。", "猫很小。"),
        ("I'm sorry, but I can't see images. A cat is furry.", None),
        ("As an AI language model, I have no eyes.", None),
        ("I cannot help with that.", None),
        ("Sure! Here it is:", None),
        (" ... ", None),
        ("So I need to describe it.\n</think>\nA tench is green.", "A tench is green."),
        ("[THINK]A fish. Yes.[/THINK]A tench is green.", "A tench is green."),
        ("<|channel|>analysis<|message|>A fish. Yes.<|end|><|start|>assistant<|channel|>final"
         "<|message|>A tench is green.", "A tench is green."),
        ("<|channel>thought\nA fish. Yes.<channel|>A tench is green.", "A tench is green."),
        ("<think>A tench is a fish. It is", None),
        ("Okay, the user wants a sentence. A tench is", None),
        ("A heron is a grey bird with\nlong legs.", "A heron is a grey bird with long legs."),
        ("A heron is a tall\r\ngrey bird.", "A heron is a tall grey bird."),
        ("A heron is a bird of North\nAmerica. More.", "A heron is a bird of North America."),
        ("A heron wading in a pond\nThe pond is green.", "A heron wading in a pond."),
        ("A heron wading in a pond\n\nPhoto: Ann", "A heron wading in a pond."),
        ("A heron is a bird with\n\n- long legs", None),
        ("A tench is a", None),
    ],
)  # fmt: skip
def test_cleaning(reply, expected):
    assert cleaning.sentence(reply) == expected
    # A local model stops as soon as the sentence is settled; that must not change it.
    pieces = (reply[:n] for n in range(len(reply)) if reply[n] in " \n")
    early = next((piece for piece in pieces if cleaning.has_sentence(piece, "")), reply)
    assert cleaning.sentence(early) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("A tench is a green fish", None),
        ("A tench is green. It also", "A tench is green."),
        ("A tench is green.", "A tench is green."),
        ("A tench weighs up to 2.", None),
    ],
)
def test_a_reply_cut_by_the_token_limit_needs_a_whole_sentence(reply, expected):
    assert cleaning.sentence(reply, truncated=True) == expected


def test_lists():
    reply = "Hm.\n- no\n</think>\n- a long neck with\n  white sides\n- grey wings\n- a yell"
    assert cleaning.items(reply, truncated=True) == ["a long neck with white sides", "grey wings"]
    assert cleaning.items("long neck\ngrey wings") == ["long neck", "grey wings"]
