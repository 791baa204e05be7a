"""Trains a small language model on this project's manual, and saves consecutive steps in BF16.

It does so twice: from the published weights, and from new ones. Those are smaller, so more of them change in a step.

Usage: adamw_steps.py FOLDER
"""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LEARNING_RATE = 1e-6
# AdamW's first steps are larger than later ones, and start from weights that BF16 holds exactly.
UNSAVED_STEPS = 40
SAVED_STEPS = 6
BATCH = 2
TOKENS = 64


def train(model, folder):
    manual = sorted((Path(__file__).parents[4] / "docs").glob("*.md"))
    text = "\n".join(page.read_text(encoding="utf-8") for page in manual)
    tokens = AutoTokenizer.from_pretrained(MODEL)(text, return_tensors="pt", verbose=False).input_ids[0]
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE, fused=True)
    folder.mkdir(parents=True, exist_ok=True)
    for step in range(-UNSAVED_STEPS, SAVED_STEPS):
        starts = torch.randint(len(tokens) - TOKENS, (BATCH,))
        batch = torch.stack([tokens[start : start + TOKENS] for start in starts])
        model(input_ids=batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step >= 0:
            weights = {name: weight.detach().bfloat16() for name, weight in model.named_parameters()}
            save_file(weights, folder / f"step-{step}.safetensors")


if __name__ == "__main__":
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(MODEL, initializer_range=0.02)
    train(AutoModelForCausalLM.from_config(config, dtype=torch.float32), Path(sys.argv[1], "new"))
    train(AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32), Path(sys.argv[1], "pretrained"))
