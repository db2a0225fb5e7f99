"""Runs the main kernels on the plainest CPU of this kind, and compiles them for Arm as well.

It is a program of its own, since Numba fixes its CPU at import, and LLVM aborts at what it cannot
do. It needs an empty cache, since Numba cannot show the code that it has loaded.
"""

import json

import numpy as np
from llvmlite import binding as llvm

import kozyri
from kozyri import linalg
from kozyri.engine.observation import observe
from kozyri.nn.compiled import log_policy, log_policy_gradient
from kozyri.nn.encodings.features import encode_cards

ARM = {"arm64-apple-macosx13.0.0": "apple-m1", "aarch64-unknown-linux-gnu": "generic"}
KERNELS = observe, encode_cards, log_policy, log_policy_gradient, linalg.transposed_matmul


def assembly(code, triple):
    machine = llvm.Target.from_triple(triple).create_target_machine(ARM[triple])
    module = llvm.parse_assembly(code)
    for function in module.functions:
        if function.name.startswith("NRT_") and not function.is_declaration:
            function.linkage = "available_externally"  # Numba has made these for this CPU already.
    module.triple, module.data_layout = triple, str(machine.target_data)
    return machine.emit_assembly(module)


game = kozyri.Game("kryt", seed=0)
chances = kozyri.load_agent("champion:2").assess(game.observe())[0]
x, y = np.random.default_rng(0).random((2, 40, 37), np.float32)
assert np.allclose(linalg.transposed_matmul(x, y, linalg.FLOAT32)[:, :37], x.T @ y, atol=1e-4)
log_policy_gradient(x, y, np.zeros((40, 37, 16), np.int8), x > 0.5, 53)

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
codes = [kernel.inspect_llvm(kernel.signatures[0]) for kernel in KERNELS]
vectors = {triple: sum(assembly(code, triple).count("fmla") for code in codes) for triple in ARM}
print(json.dumps({"chances": chances.tolist(), "vector_products": vectors}))
