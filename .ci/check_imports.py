"""Check the order of the folders, and that imports form no circle."""

import graphlib
import sys

import grimp

ORDER = ["support", "linalg", "engine", "report", "configs", "nn", "agents", "runner", "envs"]
ORDER += ["arena", "train", "study", "play", "cli"]

graph = grimp.build_graph("kozyri", cache_dir=None)
# The package itself only names what is public, for anyone but its own modules to import.
modules = [name for name in graph.modules if name.count(".") and name.split(".")[1] in ORDER]
imports = {name: graph.find_modules_directly_imported_by(name) for name in modules}

faults = []
for name, targets in imports.items():
    for target in targets:
        if target not in imports or ORDER.index(target.split(".")[1]) > ORDER.index(
            name.split(".")[1]
        ):
            faults.append(f"{name} imports {target}, which is not in an earlier folder")
try:
    graphlib.TopologicalSorter(imports).prepare()
except graphlib.CycleError as error:
    faults.append(f"an import circle: {' <- '.join(error.args[1])}")
sys.exit("\n".join(faults) or 0)
