"""Downloads a SmolLM2 checkpoint and writes it as 8-bit GGUF: convert.py REPOSITORY OUT.

Runs in an environment of its own, made from requirements.txt. llama.cpp's converter would need torch.
"""

# mypy: disable-error-code="import-not-found,import-untyped"

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  Importing it teaches numpy the checkpoint's bfloat16.
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

Json = dict[str, Any]


def convert(repository: str, out: Path) -> None:
    config, tokenizer, chat = (
        json.loads(download(repository, name).read_bytes())
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json")
    )
    writer = gguf.GGUFWriter(out, arch="llama")
    writer.add_name(repository)
    describe_network(writer, config)
    describe_tokenizer(writer, tokenizer, config)
    writer.add_chat_template(chat["chat_template"])
    add_weights(writer, download(repository, "model.safetensors"), config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def download(repository: str, name: str) -> Path:
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # the hub's client also lets its HTTP library's errors through
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        sys.exit(f"cannot download {name} of {repository}: {cause}")


def head_size(config: Json) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


def describe_network(writer: Any, config: Json) -> None:
    for add, key in (
        (writer.add_vocab_size, "vocab_size"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])
    writer.add_rope_dimension_count(head_size(config))


def describe_tokenizer(writer: Any, tokenizer: Json, config: Json) -> None:
    text_of = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = [gguf.TokenType.NORMAL] * config["vocab_size"]
    for added in tokenizer["added_tokens"]:
        text_of[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text_of[number] for number in range(len(kinds))])
    writer.add_token_types(kinds)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # the chat template writes it


def add_weights(writer: Any, checkpoint: Path, config: Json) -> None:
    eight_bit = gguf.GGMLQuantizationType.Q8_0
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    renamed = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(checkpoint, framework="numpy") as tensors:
        for source in sorted(tensors.keys()):
            name = renamed[source.removesuffix(".weight")]
            weights = tensors.get_tensor(source).astype(np.float32)
            if name.endswith(("attn_q", "attn_k")):
                weights = weights[rotary_order(len(weights), head_size(config))]
            if name.endswith("norm"):
                writer.add_tensor(f"{name}.weight", weights)
            else:
                writer.add_tensor(f"{name}.weight", gguf.quantize(weights, eight_bit), raw_dtype=eight_bit)


def rotary_order(rows: int, size: int) -> list[int]:
    """A checkpoint rotates row i of a head with the row half a head on; llama.cpp, with the next row."""
    half = size // 2
    return [head + row + side for head in range(0, rows, size) for row in range(half) for side in (0, half)]


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
