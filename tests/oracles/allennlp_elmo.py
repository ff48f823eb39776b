"""allennlp's top ELMo layer for each sentence, from a fresh state. Runs in `.venv/allennlp/`.

Usage: allennlp_elmo.py OPTIONS WEIGHTS SENTENCES.json OUT.npz
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from allennlp.modules.elmo import _ElmoBiLm, batch_to_ids

options, weights, sentences, out = sys.argv[1:]
# The public `Elmo` class can only mix the layers by a softmax, so it never gives the top one alone.
model = _ElmoBiLm(options, weights).eval()
layers = []
with torch.no_grad():
    for words in json.loads(Path(sentences).read_text()):
        model._elmo_lstm.reset_states()
        layers.append(model(batch_to_ids([words]))["activations"][-1][0, 1:-1].numpy())
np.savez(out, *layers)
