"""Runs the main kernels on the plainest CPU of this kind, and compiles each for Arm as well.

A program of its own, since Numba fixes its CPU at import, and LLVM aborts at what it cannot do.
"""

import json

import numpy as np
from llvmlite import binding as llvm

import kozyri
from kozyri import linalg
from kozyri.nn.compiled import log_policy_gradient
from kozyri.support.linking import _Whole

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
ARM = {"arm64-apple-macosx13.0.0": "apple-m1", "aarch64-unknown-linux-gnu": "generic"}
MACHINES = [llvm.Target.from_triple(t).create_target_machine(cpu) for t, cpu in ARM.items()]
here, assembly = _Whole._optimize_final_module, {}


def also_for_arm(library):
    module = library._final_module.clone()
    for function in module.functions:
        if function.name.startswith("NRT_") and not function.is_declaration:
            function.linkage = "available_externally"  # Numba has made these for this CPU already
    for machine in MACHINES:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        if machine is MACHINES[0]:
            builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
            builder.getModulePassManager().run(module, builder)
        assembly[machine.triple] = assembly.get(machine.triple, "") + machine.emit_assembly(module)
    here(library)


_Whole._optimize_final_module = also_for_arm

game = kozyri.Game("kryt", seed=0)
chances = kozyri.load_agent("champion:2").assess(game.observe())[0]
game.play(chances.argmax())
x, y = np.random.default_rng(0).random((2, 40, 37), np.float32)
assert np.allclose(linalg.transposed_matmul(x, y, linalg.FLOAT32)[:, :37], x.T @ y, atol=1e-4)
log_policy_gradient(x, y, np.zeros((40, 37, 16), np.int8), x > 0.5, 53)
vectors = {triple: text.count("fmla") for triple, text in assembly.items()}
print(json.dumps({"chances": chances.tolist(), "vector_products": vectors}))
