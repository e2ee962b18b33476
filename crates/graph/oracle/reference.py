"""TensorFlow as the oracle: it runs a graph as it is stored, without rewriting it."""

import importlib
import os
from typing import Any

from case import Arrays

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# TensorFlow has no type annotations.
tf: Any = importlib.import_module("tensorflow")
tf.get_logger().setLevel("ERROR")
v1 = tf.compat.v1


def evaluate(graph_def: bytes, fetches: list[str], input_sets: list[Arrays]) -> list[Arrays]:
    """Each set of inputs gets a session of its own, so that variables start again."""
    config = v1.ConfigProto(inter_op_parallelism_threads=1, intra_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(v1.GraphDef.FromString(graph_def), name="")
    results = []
    for inputs in input_sets:
        with v1.Session(graph=graph, config=config) as session:
            # TensorFlow may share an array's memory, and some ops write in place.
            feeds = {key if ":" in key else key + ":0": array.copy() for key, array in inputs.items()}
            results.append(session.run({key: key if ":" in key else key + ":0" for key in fetches}, feeds))
    return results
