"""Small models of each family, with weights that make every layer count."""

import open_clip
import torch
from helpers import TINY_CONFIG
from torch import nn

CPU = torch.device("cpu")
VISION, TEXT = TINY_CONFIG["vision_cfg"], TINY_CONFIG["text_cfg"]
TEXTS = ["a cat", "a cat", "a cat sits", "!!! wow ! !", "", "long " * 100, "x <end_of_text> y"]
TEXTS += [f"a photo of {size} {n} things." for size in ("big", "small") for n in range(30)]


@torch.no_grad()
def trained(model):
    """New biases are zero and new norms do nothing, which would hide a dropped one."""
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter += 0.2 * torch.randn_like(parameter)
        elif parameter.ndim:
            parameter.normal_(0, parameter[0].numel() ** -0.5)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.2)
            module.running_var.uniform_(0.5, 2)
    return model.eval()


def tower(kind=open_clip.CLIP, vision=None, quick_gelu=False, **text):
    torch.manual_seed(0)
    return trained(kind(32, VISION | (vision or {}), TEXT | text, quick_gelu=quick_gelu))


def hugging_face(pooler="mean_pooler"):
    from transformers import BertConfig

    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    BertConfig(vocab_size=49408, hidden_size=32, pad_token_id=0, **sizes).save_pretrained("bert")
    options = {"hf_model_name": "bert", "hf_model_pretrained": False}
    return tower(open_clip.CustomTextCLIP, hf_pooler_type=pooler, **options)


def coca():
    torch.manual_seed(0)
    text = TEXT | {"embed_cls": True, "output_tokens": True}
    return trained(open_clip.CoCa(32, TEXT, text, VISION | {"output_tokens": True}))


def altered():
    """Looks causal and plain, but hooks change what it computes."""
    model = tower()
    for blocks in (model.transformer.resblocks, model.visual.transformer.resblocks):
        blocks[0].mlp.register_forward_hook(lambda _, __, out: out * 3)
    return model


def from_timm(name, pool="", **changes):
    import timm

    model = tower()
    trunk = timm.create_model(
        name, num_classes=32, **changes, **{"global_pool": pool} if pool else {}
    )
    trunk.image_size = 32
    model.visual = trained(trunk)
    return model


def siglip_text():
    options = {"no_causal_mask": True, "pool_type": "last", "act_kwargs": {"approximate": "tanh"}}
    return tower(open_clip.CustomTextCLIP, **options)


_SMALL_VIT = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 2, "num_heads": 2}
TEXT_TOWERS = {
    "OpenAI": lambda: tower(quick_gelu=True),
    "LAION": tower,
    "EVA": lambda: tower(open_clip.CustomTextCLIP),
    "end token by id": lambda: tower(pool_type="eos", eos_id=49407, proj_bias=True),
    "Hugging Face": hugging_face,
    "Hugging Face, class token": lambda: hugging_face("cls_last_hidden_state_pooler"),
    "SigLIP": siglip_text,
    "CLIPA": lambda: tower(no_causal_mask=True, pool_type="last"),
    "MobileCLIP": lambda: tower(open_clip.CustomTextCLIP, no_causal_mask=True),
    "CoCa": coca,
    "altered": altered,
}
CAUSAL = ("OpenAI", "LAION", "EVA", "end token by id")
IMAGE_TOWERS = {
    "OpenAI": lambda: tower(quick_gelu=True),
    "LAION": tower,
    "patches that leave a margin": lambda: tower(vision={"patch_size": 10}),
    "mean of tokens": lambda: tower(vision={"pool_type": "avg"}),
    "layer scale": lambda: tower(vision={"ls_init_value": 0.5}),
    "ResNet": lambda: tower(vision={"layers": (1, 1, 1, 1), "width": 8, "head_width": 8}),
    "SigLIP": lambda: from_timm("vit_base_patch16_siglip_224", **_SMALL_VIT),
    "EVA02": lambda: from_timm("eva02_base_patch16_clip_224", **_SMALL_VIT),
    "EVA, biases joined on each pass": lambda: from_timm("eva02_tiny_patch14_224", **_SMALL_VIT),
    "ConvNeXt": lambda: from_timm("convnext_base", depths=(1, 1, 1, 1), dims=(8, 16, 16, 32)),
    "MobileCLIP": lambda: from_timm(
        "fastvit_mci0", layers=(1, 1, 1, 1), embed_dims=(16, 16, 32, 32)
    ),
    "CoCa": coca,
    "altered": altered,
}
CLASS_TOKEN = ("OpenAI", "LAION", "patches that leave a margin")
