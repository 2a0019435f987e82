"""Build the GGUF model that llama-server serves to the live tests.

    pip install gguf huggingface_hub ml_dtypes numpy safetensors
    python make_model.py OUT.gguf [HF_REPO]

Downloads a SmolLM2 instruct model from huggingface.co and quantizes it to Q8_0.
Serve the result with chat-template.jinja, which adds tool calls.
"""

import argparse
import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (registers bfloat16, the weights' type, with numpy)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open

DEFAULT_REPO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
Q8_0 = gguf.GGMLQuantizationType.Q8_0


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, config, tokenizer):
    vocab = tokenizer["model"]["vocab"]
    tokens = sorted(vocab, key=vocab.get)
    special = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    # BOS is <|im_start|>, which the chat template writes itself.
    writer.add_add_bos_token(False)


def interleave_rotary(weight, head_size):
    """RoPE pairs a head's two halves in the checkpoint, but adjacent rows in llama.cpp."""
    rows = np.arange(len(weight)).reshape(-1, 2, head_size // 2)
    return weight[rows.transpose(0, 2, 1).ravel()]


def add_tensors(writer, config, path):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(path, framework="numpy") as checkpoint:
        for key in checkpoint.keys():
            name = names.get_name(key, try_suffixes=[".weight"])
            weight = checkpoint.get_tensor(key).astype(np.float32)
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                weight = interleave_rotary(weight, head_size)
            if weight.ndim == 1:  # llama.cpp needs the norms in float32.
                writer.add_tensor(name, weight)
            else:
                writer.add_tensor(name, gguf.quants.quantize(weight, Q8_0), raw_dtype=Q8_0)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("out", type=Path, help="the GGUF file to write")
    parser.add_argument("repo", nargs="?", default=DEFAULT_REPO, help="default: %(default)s")
    args = parser.parse_args()

    files = ["config.json", "tokenizer.json", "model.safetensors"]
    source = Path(snapshot_download(args.repo, allow_patterns=files))
    config = json.loads((source / "config.json").read_bytes())

    # An interrupted run must not leave something that looks like a finished model.
    partial = args.out.with_name(args.out.name + ".part")
    partial.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(partial, "llama")
    writer.add_name(args.repo)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    add_shape(writer, config)
    add_tokenizer(writer, config, json.loads((source / "tokenizer.json").read_bytes()))
    add_tensors(writer, config, source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(args.out)


if __name__ == "__main__":
    main()
