"""Publishes a version for each number on standard input, with that number in every weight."""

import sys

import numpy as np

import viceroy

with viceroy.start(listen="127.0.0.1:0", token_file="token") as node:
    print("trainer", node.address, flush=True)
    model = {"embeddings": np.empty((512, 256), np.int64), "head": np.empty(256, np.int64)}
    for step in map(int, sys.stdin):
        for weights in model.values():
            weights.fill(step)
        node.publish_state_dict("policy", step, model)
