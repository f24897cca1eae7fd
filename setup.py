"""Declares the extensions; everything else is in pyproject.toml."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import pybind11
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# The resize must round each product and sum separately, so kernels ask for a fused multiply-add where they want one.
GNU = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden", "-pthread"]
GNU_AVX512 = ["-mfma", "-mavx512f", "-mavx512cd", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
GNU_AVX512 += ["-Wno-uninitialized"]  # GCC 12 warns about its own headers
GNU_TARGETS = {"avx2": ["-mavx2", "-mfma"], "avx512": GNU_AVX512, "vnni": [*GNU_AVX512, "-mavx512vnni"]}
# /fp:precise fuses nothing from Visual Studio 2022 on. /GL- keeps the linker from inlining one target into another.
MSVC = ["/std:c++17", "/O2", "/fp:precise", "/GL-", "/EHsc", "/bigobj", "/permissive-", "/Zc:__cplusplus", "/utf-8"]
MSVC_TARGETS = {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"], "vnni": ["/arch:AVX512", "/D__AVX512VNNI__"]}


def files(*patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in Path().glob(f"csrc/{pattern}"))


def extension(name: str, *patterns: str) -> Extension:
    xsimd = Path(find_spec("pythran").origin).parent
    return Extension(
        name,
        files(*patterns, "runtime/*.cpp"),
        depends=files("**/*.hpp"),
        include_dirs=["csrc", pybind11.get_include(), str(xsimd)],
        language="c++",
    )


def choose_flags(is_msvc: bool, platform: str) -> tuple[list[str], dict[str, list[str]]]:
    """The flags of every file, and those of each target from the lowest up, for a wheel's platform."""
    common, wider = (MSVC, MSVC_TARGETS) if is_msvc else (GNU, GNU_TARGETS)
    if platform.endswith("universal2"):  # each file is compiled for Arm too, which must not see these flags
        wider = {name: [word for flag in own for word in ("-Xarch_x86_64", flag)] for name, own in wider.items()}
    elif not platform.endswith(("x86_64", "amd64")):
        wider = {}
    if platform.startswith("macosx-10.") and int(platform.split("-")[1].split(".")[1]) < 14:
        common = [*common, "-mmacosx-version-min=10.14"]  # the first with all of C++17's aligned new and variant
    return common, {"baseline": [], **wider}


class BuildPerTarget(build_ext):
    """Compiles each *.simd.cpp once for every instruction set, and the files of an extension side by side."""

    def build_extensions(self) -> None:
        is_msvc = self.compiler.compiler_type == "msvc"
        common, targets = choose_flags(is_msvc, self.plat_name)
        if is_msvc and not self.compiler.initialized:
            self.compiler.initialize()  # or each thread would
        for each in self.extensions:
            each.extra_link_args = [] if is_msvc else ["-pthread"]
        compile_files = self.compiler.compile

        def compile_one(source: str, target: str | None, options: dict) -> str:
            flags = [*common, *os.environ.get("LEVAN_CXXFLAGS", "").split()]
            if target:
                flags += [f"-DLEVAN_TARGET={target}", *targets[target]]
                options = options | {"output_dir": f"{options['output_dir']}/{target}"}
            return compile_files([source], **options | {"extra_postargs": flags})[0]

        def compile_all(sources: list[str], **options: object) -> list[str]:
            # The linker keeps the first copy of an inline function, so plain files and lower targets come first.
            jobs = [(source, None) for source in sources if not source.endswith(".simd.cpp")]
            jobs += [(source, target) for target in targets for source in sources if source.endswith(".simd.cpp")]
            with ThreadPoolExecutor(int(self.parallel or min(os.cpu_count() or 1, 8))) as pool:
                return list(pool.map(lambda job: compile_one(*job, options), jobs))

        self.compiler.compile = compile_all
        for each in self.extensions:
            self.build_extension(each)


setup(
    ext_modules=[
        extension("levan._core", "bindings/*.cpp", "features/*.cpp", "detect/**/*.cpp", "codebook/*.cpp"),
        *cythonize(extension("levan.svm._solver", "bindings/*.pyx", "solve/*.cpp"), build_dir="build"),
    ],
    cmdclass={"build_ext": BuildPerTarget},
)
