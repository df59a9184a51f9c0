"""The build hook. A wheel gets the kernels, compiled for each class of processor on its platform.

An editable install gets the compiler's requirements instead, and compiles when it has to.
"""

import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class Kernels(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            build_data["dependencies"] += self.metadata.core.optional_dependencies["build"]
            return
        sys.path.insert(0, str(source := Path(self.root, "src")))
        from gramfit.kernels.building import build
        from gramfit.kernels.catalogue import installed_object
        from gramfit.kernels.processor import PROCESSORS

        for (module, processor), path in build(*PROCESSORS).items():
            place = installed_object(module, processor).relative_to(source)
            build_data["force_include"][str(path)] = place.as_posix()
        # The objects suit every Python. Only a tool such as auditwheel may promise "manylinux".
        platform = next(tag for tag in platform_tags() if not tag.startswith(("many", "musl")))
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
