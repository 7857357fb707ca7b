"""The sealed whole programs that are neural networks. Nothing is calibrated or tuned on them.

Each function sets a program up and returns one step of it. Weights are random.
"""

import timm
import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from transformers import (
    BertConfig,
    BertModel,
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    MixtralConfig,
    MixtralForCausalLM,
    Qwen2Config,
    Qwen2ForCausalLM,
    WhisperConfig,
    WhisperModel,
)
from workloads import BF16, HALF, make_inference_call, make_integers, make_normal

VOCABULARY_SIZE = 32000


def make_decoder(model_class, config_class, layer_count, width=2048, **options):
    config = config_class(
        vocab_size=VOCABULARY_SIZE,
        hidden_size=width,
        intermediate_size=width * 11 // 4,
        num_hidden_layers=layer_count,
        num_attention_heads=width // 128,
        num_key_value_heads=4,
        **options,
    )
    with torch.device("cuda"):
        return model_class(config).to(BF16)


def make_skewed_ids(high, *shape):
    """Log-uniform, as the frequencies of words and items are."""
    return (high ** torch.rand(*shape, device="cuda")).long().clamp(max=high - 1)


def make_images(batch, size):
    """Smooth regions with a little noise, like photographs."""
    images = F.interpolate(make_normal(batch, 3, 12, 12), size, mode="bicubic")
    return images + 0.05 * torch.randn_like(images)


def make_optimiser_step(model, compute_loss, optimiser_class=torch.optim.AdamW):
    optimiser = optimiser_class(model.parameters(), lr=1e-5)

    def step():
        optimiser.zero_grad()
        compute_loss().backward()
        optimiser.step()

    return step


def make_generation_step(model, batch, prompt_length):
    prompt = make_skewed_ids(VOCABULARY_SIZE, batch, prompt_length)
    options = {"attention_mask": torch.ones_like(prompt), "min_new_tokens": 24, "max_new_tokens": 24}
    return lambda: model.eval().generate(prompt, pad_token_id=0, **options)


def make_normalised_inference(model, images):
    """Batch norms first see the data, so that values stay in range."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.to(images.dtype)(images)
    return make_inference_call(model, images)


def set_up_llama_prefill():
    model = make_decoder(LlamaForCausalLM, LlamaConfig, 12)
    return make_inference_call(model, make_skewed_ids(VOCABULARY_SIZE, 2, 1024))


def set_up_llama_decode():
    return make_generation_step(make_decoder(LlamaForCausalLM, LlamaConfig, 8, 4096), 4, 64)


def set_up_qwen_batch_decode():
    return make_generation_step(make_decoder(Qwen2ForCausalLM, Qwen2Config, 8), 128, 256)


def set_up_mixtral_prefill():
    model = make_decoder(MixtralForCausalLM, MixtralConfig, 4, 1024)
    return make_inference_call(model, make_skewed_ids(VOCABULARY_SIZE, 8, 512))


def set_up_llama_training():
    model, ids = make_decoder(LlamaForCausalLM, LlamaConfig, 6), make_skewed_ids(VOCABULARY_SIZE, 4, 1024)
    return make_optimiser_step(model, lambda: model(ids, labels=ids).loss)


def set_up_gpt2_training():
    torch.backends.cuda.matmul.allow_tf32 = True
    with torch.device("cuda"):
        model = GPT2LMHeadModel(GPT2Config(n_layer=6))
    ids = make_skewed_ids(VOCABULARY_SIZE, 8, 512)
    return make_optimiser_step(model, lambda: model(ids, labels=ids).loss)


def set_up_padded_bert():
    with torch.device("cuda"):
        model = BertModel(BertConfig()).to(HALF)
    mask = torch.arange(256, device="cuda") < 16 + make_integers(240, 64, 1)
    return make_inference_call(model, make_skewed_ids(30000, 64, 256) * mask, mask)


def set_up_whisper_encoder():
    with torch.device("cuda"):
        model = WhisperModel(WhisperConfig()).encoder
    return make_inference_call(model, make_normal(8, 80, 3000).cumsum(2) / 50)


def set_up_segmentation():
    with torch.device("cuda"):
        model = torchvision.models.segmentation.deeplabv3_resnet50(weights_backbone=None)
    return make_normalised_inference(model, make_images(8, 384).half())


def set_up_resnext_inference():
    with torch.device("cuda"):
        model = torchvision.models.resnext50_32x4d()
    return make_normalised_inference(model, make_images(64, 224))


def set_up_deit_training():
    model, images = timm.create_model("deit_small_patch16_224").cuda(), make_images(96, 224)
    labels = make_integers(1000, 96)

    def compute_loss():
        with torch.autocast("cuda", BF16):
            return F.cross_entropy(model(images), labels)

    return make_optimiser_step(model, compute_loss)


def set_up_click_model_training():
    with torch.device("cuda"):
        tables = nn.ModuleList(nn.EmbeddingBag(1 << 18, 64, mode="sum") for _ in range(12))
        top = nn.Sequential(nn.Linear(144, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 1))
    ids, clicks = make_skewed_ids(1 << 18, 12, 16384, 8), (make_normal(16384, 1) > 1.5).float()

    def compute_loss():
        vectors = torch.stack([table(bags) for table, bags in zip(tables, ids, strict=True)], 1)
        return F.binary_cross_entropy_with_logits(top((vectors @ vectors.mT / 500).flatten(1)), clicks)

    return make_optimiser_step(nn.ModuleList([tables, top]), compute_loss, torch.optim.Adagrad)


def set_up_item_retrieval():
    items, histories = F.normalize(make_normal(1 << 20, 128, dtype=HALF)), make_skewed_ids(1 << 20, 512, 50)
    return lambda: (items[histories].mean(1) @ items.T).topk(100)


def set_up_graph_network_training():
    node_count, edge_count = 1 << 18, 1 << 21
    source, target = make_skewed_ids(node_count, edge_count), make_integers(node_count, edge_count)
    features, labels = (make_normal(node_count, 128) > 1.3).float(), make_integers(16, node_count)
    layers = nn.ModuleList([nn.Linear(128, 64), nn.Linear(64, 64), nn.Linear(64, 16)]).cuda()

    def compute_loss():
        x = features
        for layer in layers:
            x = layer(x.relu())
            x = x.index_add(0, target, x.index_select(0, source), alpha=0.125)
        return F.cross_entropy(x, labels)

    return make_optimiser_step(layers, compute_loss)
