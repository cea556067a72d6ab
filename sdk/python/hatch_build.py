"""Puts the binary and the packs in the wheel, and tags the wheel with the systems that can run them.

`.ci/release` sets ROWMILL_PROGRAMS to the folder that holds them, and ROWMILL_TARGET to their triple.
"""

import os
import subprocess
from pathlib import Path
from typing import Any

from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# A manylinux wheel may need only libraries that every Linux has.
SYSTEM_LIBRARIES = {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libutil"}
WINDOWS_TAGS = {"x86_64": "win_amd64", "aarch64": "win_arm64"}


class Programs(BuildHookInterface[Any]):
    """Hatch finds this class by its base."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Called before the wheel is written."""
        if "ROWMILL_PROGRAMS" not in os.environ:
            raise SystemExit("the wheel holds the engine too, so make it with `.ci/release`")
        programs = sorted(Path(os.environ["ROWMILL_PROGRAMS"]).iterdir())
        licences = Path(self.root).parents[1].glob("LICENSE-*")
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(os.environ['ROWMILL_TARGET'], programs)}"
        build_data["force_include"] |= {str(path): f"rowmill/bin/{path.name}" for path in programs}
        build_data["extra_metadata"] |= {str(path): path.name for path in licences}


def platform_tag(target: str, programs: list[Path]) -> str:
    """The oldest system that can run all the programs, as pip names it."""
    processor = target.partition("-")[0]
    if "-windows-" in target:
        return WINDOWS_TAGS[processor]
    if target.endswith("-apple-darwin"):
        command = ["rustc", "--print", "deployment-target", "--target", target]
        major, minor = subprocess.check_output(command, text=True).strip().partition("=")[2].split(".")[:2]
        # Since macOS 11, pip knows only major versions.
        release = f"10_{minor}" if major == "10" else f"{int(major) + (minor != '0')}_0"
        return f"macosx_{release}_{processor.replace('aarch64', 'arm64')}"
    if target.endswith("-linux-gnu"):
        return f"manylinux_2_{max(map(glibc_minor_version, programs))}_{processor}"
    raise SystemExit(f"no platform tag is known for {target}")


def glibc_minor_version(program: Path) -> int:
    """That of the newest symbol which `program` takes from glibc 2."""
    with program.open("rb") as file:
        elf = ELFFile(file)
        dynamic: Any = elf.get_section_by_name(".dynamic")
        for library in (tag.needed for tag in dynamic.iter_tags("DT_NEEDED")):
            if library.partition(".")[0] not in SYSTEM_LIBRARIES and not library.startswith("ld-linux"):
                raise SystemExit(f"{program.name} needs {library}, which a manylinux wheel may not")
        needs = [section for section in elf.iter_sections() if isinstance(section, GNUVerNeedSection)]
        names = [symbol.name for need in needs for _, symbols in need.iter_versions() for symbol in symbols]
    # 17 is the oldest that has a tag on every processor.
    return max([17, *(int(name.split(".")[1]) for name in names if name.startswith("GLIBC_2."))])
