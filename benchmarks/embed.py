"""Embed WordNet's definitions with all-MiniLM-L6-v2, for `benchmarks.search --embeddings`.

    python -m benchmarks.embed OUT.npy

Needs onnxruntime, tokenizers<1, huggingface_hub and Debian's wordnet-base (Princeton University).
"""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2 as ONNX
N_TEXTS, BATCH = 55_000, 64


def definitions() -> list[str]:
    lines = Path("/usr/share/wordnet/data.noun").read_text().splitlines()
    texts = sorted({line.split(" | ")[1].split(";")[0].strip() for line in lines if " | " in line})
    return np.random.default_rng(0).permutation(texts)[:N_TEXTS].tolist()


def main(out: str) -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    model = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    texts, embeddings = sorted(definitions(), key=len), []  # Like lengths need little padding.
    for start in range(0, len(texts), BATCH):
        batch = [tokenizer.encode(text).ids for text in texts[start : start + BATCH]]
        width = max(map(len, batch))
        ids = np.array([np.pad(text, (0, width - len(text))) for text in batch], np.int64)
        ids = ids[:, ids.any(axis=0)]  # Token 0 is padding.
        mask = np.sign(ids)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        tokens = model.run(None, inputs)[0]
        embeddings.append((tokens * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True))
    np.save(out, np.concatenate(embeddings).astype(np.float32))


if __name__ == "__main__":
    main(sys.argv[1])
