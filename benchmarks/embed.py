"""Embed WordNet's texts with all-MiniLM-L6-v2, for the `--embeddings` of other benchmarks.

    python -m benchmarks.embed OUT.npy [N_TEXTS]

By default, 55,000 definitions of nouns. Given a number, up to 326,000, it takes that many of all
the definitions, examples and words, and uses the model's 8-bit weights, which are twice as quick.

Needs onnxruntime, tokenizers<1, huggingface_hub and Debian's wordnet-base (Princeton University).
"""

import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2 as ONNX
WORDNET = Path("/usr/share/wordnet")
N_DEFINITIONS, BATCH_TOKENS = 55_000, 256


def glosses(part: str) -> list[list[str]]:
    """For each meaning, its definition and then its examples."""
    lines = (WORDNET / f"data.{part}").read_text().splitlines()
    return [line.split(" | ")[1].split(";") for line in lines if " | " in line]


def every_text() -> set[str]:
    texts = set()
    for part in "noun", "verb", "adj", "adv":
        texts |= {text.strip(' "').lower() for gloss in glosses(part) for text in gloss}
        lines = (WORDNET / f"index.{part}").read_text().splitlines()
        texts |= {line.split()[0].replace("_", " ") for line in lines if not line.startswith(" ")}
    return texts - {""}


def main(out: str, n_texts: str = "") -> None:
    texts = sorted(every_text() if n_texts else {gloss[0].strip() for gloss in glosses("noun")})
    chosen = np.random.default_rng(0).permutation(len(texts))[: int(n_texts or N_DEFINITIONS)]
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    weights = "model_quantized" if n_texts else "model"
    model = InferenceSession(hf_hub_download(MODEL, f"onnx/{weights}.onnx"))
    tokens = [tokenizer.encode(texts[at]).ids for at in chosen]
    lengths, embeddings = np.array([*map(len, tokens)]), np.empty((len(tokens), 384), np.float32)
    for length in np.unique(lengths):  # Texts of one length need no padding.
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, 1 + (len(alike) - 1) * length // BATCH_TOKENS):
            ids = np.array([tokens[at] for at in batch], np.int64)
            inputs = {"input_ids": ids, "attention_mask": 1 + 0 * ids, "token_type_ids": 0 * ids}
            embeddings[batch] = model.run(None, inputs)[0].mean(axis=1)
    np.save(out, embeddings)


if __name__ == "__main__":
    main(*sys.argv[1:])
