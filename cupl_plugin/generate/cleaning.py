"""From a raw reply to a sentence or a list: no preamble, Markdown or refusal gets through."""

import re
import unicodedata
from collections.abc import Iterator

from prompt_bank.prose import sentence_end

_TAGS = "think|thinking|thought|reasoning"
_THINKING = re.compile(
    rf"<({_TAGS})>.*?(</\1>|\Z)|\[THINK\].*?(\[/THINK\]|\Z)"
    r"|<\|channel\|?>(?:analysis|thought).*?(final<\|message\|>|<channel\|>|\Z)",
    re.S,
)
# Some chat templates open the thinking in the prompt, so the reply only closes it.
_THINKING_ENDS = re.compile(rf"</(?:{_TAGS})>|\[/THINK\]|final<\|message\|>|<channel\|>")
_MUSING = re.compile(
    r"\s*(?:(?:okay|ok|alright|hmm+|so|first|well)\b[,. ]*)*"
    r"(?:(?:i|we) (?:need|have|should) to|the user (?:wants|asks|asked|is asking)|let me think)\b",
    re.I,
)
_OPEN_ENDED = re.compile(
    r"(?:,|(?<![\w'’-])(?:an?|the|and|or|but|with|of|is|are|has|have|its|their|that|which|to|as"
    r"|in|on|at|by|for|from|into|than|very))$"
)
_OPENER = re.compile(r"(?:An?|The|It|Its|They|Their|This|These|There|In|You)\b")
_WORDS_IN_A_HEADING = 5
_FULL_STOP = re.compile(r"[.!。！][\"'”’)]*$")
_INVISIBLE = re.compile(
    r"\x1b\[[0-9;]*[A-Za-z]|<\|\w+\|>|</?(?:s|p|b|i|br|li|ul|ol|em|strong) ?/?>"
    "|[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff\ufffd]"
)
_BULLET = re.compile(r"\s*(?:>\s*)*(?:[-*+•·–—]\s+|[-•]|\(?\d{1,2}[.)](?:\s+|$))")
_DECORATION = re.compile(r"#{1,6}\s|```|~~~|\||[-=*_ ]{3,}$|(\*\*|__)[^*_.]+\1:?$")
_LABEL = re.compile(
    r"(\*\*|__)[^*_]{1,40}(:\1|\1\s*:)\s*"
    r"|(?:answer|a|caption|description|response|sentence|assistant|summary)\s*:\s*",
    re.I,
)
_COURTESY = re.compile(
    r"(?:(?:sure(?: thing)?|certainly|of course|absolutely|okay|ok|alright|yes|well|hello|hi"
    r"|no problem|(?:that's an? )?(?:great|good|interesting) question)\s*[!,.:—]+\s*)+",
    re.I,
)
_ANNOUNCEMENT = re.compile(
    r"(?:here(?:['’]s| is| are| you go| it is)|below (?:is|are)|let me|let['’]s|happy to"
    r"|i(?:['’]d| would|['’]m| am|['’]ll| will) (?:be )?(?:happy|glad|love|describe|try|help)"
    r"|i can (?:help|describe|certainly|do))\b",
    re.I,
)
_REFUSAL = re.compile(
    r"\bas an? (?:ai|artificial|(?:large )?language model|text-based)\b"
    r"|^(?:sorry|apologies|my apologies|unfortunately|(?:could|can|would) you|please)\b"
    r"|\bi(?:['’]m| am) (?:so |very |really |just |only )?"
    r"(?:sorry|unable|afraid|not (?:able|sure|capable|familiar)|an? (?:ai|text|language|large))"
    r"|\bi (?:apologi[sz]e|can['’]?t|cannot|can not|won['’]t|will not|do not|don['’]t)\b"
    r"|\bi must (?:decline|refuse)\b",
    re.I,
)
_UNLIKE = r"unlike|compared (?:to|with)|in contrast (?:to|with)|as opposed to|while|whereas"
_COMPARISON = re.compile(
    rf"^(?:{_UNLIKE})\b[^,]*,\s*|[,;]?\s+\(?(?:(?:but|when) )?(?:{_UNLIKE}|versus)\b.*", re.I
)
_PLAIN = str.maketrans("‘’‚“”„–—−", "'''\"\"\"---")


def _without_markup(line: str) -> str:
    line = re.sub(r"!?\[([^\]]*)\]\([^)]*\)", r"\1", line)
    line = re.sub(r"[*`]|(?<!\w)_+|_+(?!\w)|^[>\s]+", "", line)
    return " ".join(line.split())


def _unquoted(text: str) -> str:
    """Without the quotes around it, or a quote whose partner was cut off."""
    marks = len(re.findall('["“”]', text))
    if text[:1] in '"“' and (marks == 1 or (marks == 2 and text.rstrip(".")[-1:] in '"”')):
        return re.sub('["“”]', "", text).strip()
    return text


def without_thinking(reply: str) -> str:
    *thoughts, answer = _THINKING_ENDS.split(reply)
    return "" if not thoughts and _MUSING.match(answer) else _THINKING.sub("", answer)


def opens_in_thought(reply: str) -> bool:
    """Whether it closes thinking that it never opened."""
    return bool(_THINKING_ENDS.search(_THINKING.sub("", reply)))


def _unwrapped(lines: list[str], prose: bool) -> list[str]:
    """Joins a line to the one above where a sentence or a list item plainly runs on."""
    joined = lines[:1]
    for line in lines[1:]:
        above, text = joined[-1].rstrip(), line.strip()
        is_open = above and not re.search(r"[.!?:。！？][\"'”’)*]*$", above)
        is_new = not text or _BULLET.match(line) or _DECORATION.match(text)
        follows = text[:1].islower() and (prose or (line[0].isspace() and _BULLET.match(above)))
        is_long = prose and not _BULLET.match(above) and above.count(" ") >= _WORDS_IN_A_HEADING
        runs_on = follows or _OPEN_ENDED.search(above) or (is_long and not _OPENER.match(text))
        if is_open and runs_on and not (is_new or _DECORATION.match(above.strip())):
            joined[-1] = f"{above} {text}"
        else:
            joined.append(line)
    return joined


def _lines(reply: str, prose: bool = False) -> Iterator[tuple[str, bool, bool]]:
    """Each line of content, whether it is a list item, and whether it has ended."""
    text = without_thinking(reply).replace("\r\n", "\n").replace("\r", "\n")
    raw = _unwrapped(_INVISIBLE.sub("", text).split("\n"), prose)
    for number, line in enumerate(raw):
        if _DECORATION.match(line.strip()):
            continue
        bullet = _BULLET.match(line)
        line = line[bullet.end() if bullet else 0 :].strip()
        label = _LABEL.match(line)
        line = _without_markup(line[label.end() if label else 0 :])
        may_run_on = prose and number == len(raw) - 2 and not raw[-1].strip()
        ended = number < len(raw) - 1 and not (may_run_on and not _FULL_STOP.search(line))
        if line:
            yield line, bool(bullet), ended


def _pieces(line: str, name: str) -> Iterator[tuple[str, bool]]:
    """The line's sentences without courtesies, each with whether more text follows it."""
    while line:
        courtesy = _COURTESY.match(line)
        line = line[courtesy.end() if courtesy else 0 :].lstrip(" .,;:!?")
        end = sentence_end(line, name) or len(line)
        piece, rest = line[:end], line[end:].strip()
        if _ANNOUNCEMENT.match(line):
            line = (line.partition(":")[2] if ":" in piece else rest).strip()
            continue
        if piece:
            yield piece, bool(rest)
        line = rest


def _first(reply: str, name: str) -> tuple[str | None, bool]:
    """The first real sentence, and whether more text could no longer change it."""
    for line, _, line_ended in _lines(reply, prose=True):
        for piece, followed in _pieces(line, name):
            if _REFUSAL.search(piece):
                return None, True
            if not piece.endswith((":", "?")) and len(re.findall(r"[^\W\d_]", piece)) > 1:
                return _unquoted(piece), followed or line_ended
    return None, False


def has_sentence(reply: str, name: str) -> bool:
    return _first(reply, name)[1]


def sentence(reply: str, name: str = "", truncated: bool = False) -> str | None:
    """The reply's first sentence, or None if it has no whole one worth keeping."""
    text, settled = _first(reply, name)
    if text and truncated and not settled and re.search(r"\d\.$", text):  # Cut inside 2.5.
        return None
    if not text or _FULL_STOP.search(text):
        return text and text[:2000]
    if truncated and not settled:
        return None
    text = text[:2000].rstrip(" ,;:-")
    return None if _OPEN_ENDED.search(text) else f"{text.removesuffix('.')}."


def is_unfinished(reply: str) -> bool:
    """Whether it is only thinking, nothing, or the start of one sentence."""
    text = without_thinking(reply).strip()
    return "\n" not in text and sentence_end(text) is None


def items(reply: str, truncated: bool = False) -> list[str]:
    """The items of a list. A reply that is no list gives its sentences."""
    lines = list(_lines(reply))
    listed = [line for line in lines if line[1]]
    found = []
    for line, _, line_ended in listed or lines:
        for piece, followed in _pieces(line, ""):
            if _REFUSAL.search(piece):
                return []
            unfinished = truncated and not (followed or line_ended)
            if not (unfinished or piece.endswith(":")) and re.search(r"[^\W\d_]{2}", piece):
                found.append(_unquoted(piece)[:2000])
            if listed:
                break
    return list(dict.fromkeys(found))


def without_comparison(text: str) -> str:
    """The sentence without its "unlike a fox" or "while a fox is red", if the rest can stand."""
    rest = _COMPARISON.sub("", text).rstrip(".")
    if rest.count(" ") < _WORDS_IN_A_HEADING or _OPEN_ENDED.search(rest):
        return text
    return f"{rest[0].upper()}{rest[1:]}."


def plain_characters(text: str) -> str:
    """Typographic marks made plain, and symbols and escape codes dropped. Letters stay."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), text)
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN)
    kept = (c for c in text if c.isascii() or unicodedata.category(c)[0] in "LMN")
    return " ".join(_INVISIBLE.sub("", "".join(kept)).split())


def mentions(text: str, name: str) -> bool:
    """Whether the text has the name or its plural. `T-shirt/top` and `crane (bird)` have parts."""

    def words(value: str) -> str:
        return " ".join(re.findall(r"[^\W_]+", value.casefold()))

    forms = re.split(r"/| or ", re.sub(r"\(.*?\)", "", name))
    wanted = "|".join(filter(None, map(words, (name, *forms))))
    spaceless = not wanted.isascii()  # Chinese, for one, has no word boundaries.
    return bool(re.search(wanted if spaceless else rf"\b({wanted})(e?s)?\b", words(text)))
