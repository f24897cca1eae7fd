"""Declares the extensions; everything else is in pyproject.toml."""

import platform
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pybind11
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# The resize must round each product and sum separately, so kernels ask for a fused multiply-add where they want one.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden", "-pthread"]
TARGETS = {"baseline": []}
if platform.machine().lower() in {"x86_64", "amd64"}:
    TARGETS["avx2"] = ["-mavx2", "-mfma"]
    TARGETS["avx512"] = ["-mfma", "-mavx512f", "-mavx512cd", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
    TARGETS["avx512"] += ["-Wno-uninitialized"]  # GCC 12 warns about its own headers
    TARGETS["vnni"] = [*TARGETS["avx512"], "-mavx512vnni"]


def files(*patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in Path().glob(f"csrc/{pattern}"))


def extension(name: str, *patterns: str) -> Extension:
    xsimd = Path(find_spec("pythran").origin).parent
    return Extension(
        name,
        files(*patterns, "runtime/*.cpp"),
        depends=files("*/*.hpp"),
        include_dirs=["csrc", pybind11.get_include(), str(xsimd)],
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread"],
        language="c++",
    )


class BuildPerTarget(build_ext):
    """Compiles each *.simd.cpp once for every instruction set, and the files of an extension side by side."""

    def build_extensions(self) -> None:
        compile_files = self.compiler.compile

        def compile_one(source: str, target: str | None, options: dict) -> str:
            if target:
                options = options | {
                    "output_dir": f"{options['output_dir']}/{target}",
                    "extra_postargs": [*options["extra_postargs"], f"-DLEVAN_TARGET={target}", *TARGETS[target]],
                }
            return compile_files([source], **options)[0]

        def compile_all(sources: list[str], **options: object) -> list[str]:
            # Plain files are linked first, so that theirs is the copy kept of any inline function.
            jobs = [(source, None) for source in sources if not source.endswith(".simd.cpp")]
            jobs += [(source, target) for target in TARGETS for source in sources if source.endswith(".simd.cpp")]
            with ThreadPoolExecutor(4) as pool:
                return list(pool.map(lambda job: compile_one(*job, options), jobs))

        self.compiler.compile = compile_all
        super().build_extensions()


setup(
    ext_modules=[
        extension("levan._core", "bindings/*.cpp", "features/*.cpp", "detect/*.cpp"),
        *cythonize(extension("levan.svm._solver", "bindings/*.pyx", "solve/*.cpp"), build_dir="build"),
    ],
    cmdclass={"build_ext": BuildPerTarget},
)
