"""Checks examples/gpt2.py against transformers on cpu, and times both on one thread.

pip install '.[gpt2]' torch transformers
python bench/gpt2_compare.py [MODEL]
"""

import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROMPT = "The history of the steam engine begins with"
CHECKED_TOKENS, LONG_TOKENS, TIMED_TOKENS, ROUNDS = 50, 500, 100, 5
MOST_ERROR, MOST_RECORDINGS = 1e-3, 8

# Each library reads its thread count when it loads.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
gpt2, gt, torch, transformers = map(importlib.import_module, ("gpt2", "graphtree", "torch", "transformers"))


def generate_theirs(model: Any, prompt: list[int], count: int) -> tuple[list[int], list[Any]]:
    """A bare loop over the model and its cache, without the bookkeeping of `generate`."""
    tokens, logits, cache, fresh = [], [], None, torch.tensor([prompt])
    with torch.inference_mode():
        for _ in range(count):
            output = model(fresh, past_key_values=cache, use_cache=True, logits_to_keep=1)
            cache, fresh = output.past_key_values, output.logits.argmax(-1)
            tokens.append(fresh.item())
            logits.append(output.logits[0])
    return tokens, logits


def tokens_a_second(runs: dict[str, Callable[[], object]]) -> dict[str, list[float]]:
    """They take turns, so that a busy machine slows both."""
    rates: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            rates[name].append(TIMED_TOKENS / (time.perf_counter() - start))
    return rates


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else "distilbert/distilgpt2"
    torch.set_num_threads(1)
    ours, tokenizer = gpt2.load(name, gt.Stream("cpu"))
    theirs = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    prompt = tokenizer.encode(PROMPT).ids

    decoded = sum(1 for _ in ours.generate(prompt, LONG_TOKENS))
    recordings = ours.stream.statistics().recordings
    print(f"{decoded} tokens took {recordings} recordings (at most {MOST_RECORDINGS})")

    wanted_tokens, wanted_logits = generate_theirs(theirs, prompt, CHECKED_TOKENS)
    found = [(token, torch.from_dlpack(logits)) for token, logits in ours.generate(prompt, CHECKED_TOKENS)]
    same = sum(token == wanted for (token, _), wanted in zip(found, wanted_tokens, strict=True))
    error = (torch.stack([logits for _, logits in found]) - torch.stack(wanted_logits)).abs().max().item()
    print(f"{same} of {CHECKED_TOKENS} greedy tokens are identical")
    print(f"their logits differ by at most {error:.1e} (at most {MOST_ERROR})")

    runs: dict[str, Callable[[], object]] = {
        "graphtree": lambda: [token for token, _ in ours.generate(prompt, TIMED_TOKENS)],
        f"transformers {transformers.__version__}, torch {torch.__version__}": lambda: generate_theirs(
            theirs, prompt, TIMED_TOKENS
        ),
    }
    for label, rates in tokens_a_second(runs).items():
        print(
            f"{label}: {statistics.median(rates):.1f} tokens a second ({min(rates):.1f} to {max(rates):.1f})"
        )
    if recordings > MOST_RECORDINGS or same != CHECKED_TOKENS or not error <= MOST_ERROR:
        sys.exit("a check failed")


if __name__ == "__main__":
    main()
