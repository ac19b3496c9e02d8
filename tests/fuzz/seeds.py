"""Writes the fuzzer's first inputs into the folder that is given."""

import json
import shutil
import sys
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.binaries import FIXTURES, container, library, noise, patched, section, wheel
from support.dlls import bundle, pyd, windows_wheel
from support.images import Image, Link, gzipped, tar, zstd
from support.streams import mixed
from support.torches import extension

folder = Path(sys.argv[1])
shutil.rmtree(folder, ignore_errors=True)
url = "https://github.com/Dao-AILab/a/releases/download/v1/flash_attn-2.8.3%2Bcu12torch2.8cxx11abiTRUE-cp312-cp312-linux_x86_64.whl"
small = ["-s", "-Wl,-z,noseparate-code,-z,max-page-size=16"]
code = section(container("sm_80", "compute_90a") + container("sm_100f"))
versioned = library(
    "#include <stdlib.h>\nint f(void) { return rand(); }",
    "liba.so",
    flags=small,
    versions="V1 { *; };",
)
large = extension(
    needs=[section(container("sm_80", "sm_90", payload=noise(40_000)) * 8)], options=small
)
bundles = [bundle("gfx90a:xnack-", "gfx11-generic", version=v) for v in (None, 2, 3)]
mangled = "?call@zeros@_ops@at@@SA?AVTensor@3@V?$ArrayRef@VSymInt@c10@@@c10@@V?$optional@_N@std@@@Z"
module = pyd(
    {"c10.dll": [mangled, "#5"], "MSVCP140.dll": ["_Mtx_lock"]},
    sections={".nv_fatb": container("sm_80"), ".hip_fat": bundles[2]},
    version=(14, 40, 1),
)
stored = FIXTURES / "format-1"
layer = tar(
    {
        "bin": Link("usr/bin"),
        "usr/bin/python3": Link("/bin/python3.9"),
        "usr/pyvenv.cfg": "home = /bin\ninclude-system-site-packages = true",
        "usr/lib/python3.9/os.py": "",
        "usr/lib/python3.9/site-packages/a.pth": "..\nimport site; site.addsitedir('/bin')",
        "usr/lib/python3.9/site-packages/a-1.dist-info/METADATA": "Name: a\nVersion: 1",
        "usr/lib/.wh..wh..opq": "",
        "usr/.wh.bin": "",
        "lib/libc.so.6": versioned,
        "usr/bin/python3.9": Link("lib/libc.so.6", is_hard=True),
    }
).rstrip(b"\0") + bytes(512)
image = Image(
    [{"a": "b"}],
    variables=["NVIDIA_REQUIRE_CUDA=cuda>=12.8 brand=a,driver<536,arch=8.0"],
    User="a.b:1/c:d",
)
document = {**json.loads(image.manifest), **json.loads(image.config)}
document["config"].update(json.loads(image.manifest)["config"])
seeds = {
    "layer": [layer, gzipped(layer), zstd(layer)],
    "image-archive": [tar(image.layout_files()), gzipped(tar(image.saved_files()))],
    "image-manifest": [json.dumps(document), image.layout_files()["index.json"]],
    "elf": [
        extension(needs=[code], options=[*small, f"-Wl,--hash-style={style}"])
        for style in ("gnu", "sysv")
    ]
    + [versioned],
    "dll": [module],
    "bundles": [*bundles, bundles[0].ljust(512, b"\0") + bundles[1]],
    "microsoft-name": [mangled, "??_7Error@c10@@6B@", "??$f@H@a@@YAXP6AH0@Z@Z"],
    "wheel": [
        wheel(folder, {"demo/_C.so": versioned}, compression=method).read_bytes()
        for method in (0, 8, 12)
    ]
    + [windows_wheel(folder, module, compression=0).read_bytes()],
    "large-wheel": [
        wheel(folder, {"demo/_C.so": elf}, compresslevel=level).read_bytes()
        for elf, level in [(large, 0), (patched(large, "--set-rpath", "/long" * 20), 6)]
    ],
    "stream": [zlib.compress(mixed(level, 250_000), level, -15) for level in (0, 1, 6)],
    "python": [
        "def f(n):\n\ttry: from .a import (b as c)\n\texcept OSError: raise\n\tCDLL(f'libio{n}')\nf(5)",
        "if not (sys.platform in ('a',) or x) and y: import demo._C, \\\n os\nelse: '''a'''; f()",
    ],
    "listing": [
        f'<base href="/a/"><a href="{url}#sha256={"0" * 64}" data-yanked data-requires-python="&gt;=3&#46;8">',
        json.dumps(
            [
                {
                    "assets": [
                        {
                            "state": "uploaded",
                            "size": 1,
                            "digest": "sha256:00",
                            "browser_download_url": url,
                        }
                    ]
                }
            ]
        ),
        f"# comment\n{url}\nnatten-0.17+torch210cu121-1-cp310-abi3-any.whl\n",
        (stored / "index.json").read_text(),
    ],
    "paste": [path.read_text() for path in (FIXTURES / "logs").iterdir()]
    + [
        "[rank0]: a.cpython-310-x86_64-linux-gnu.so: undefined symbol: _ZN3c104cuda9SetDeviceEi\ntorch==2.4.0+cu121 T4 driver 535.1 sm_75 is not compatible"
    ],
    "requirements": [
        f"-i https://a/b\na[b,c] (>=1!2.0rc1.post2,!=3.*) ; 'x' in extra or (os_name<'a') \\\n --hash=x # c\nb @ {url}\n-e .\n${{A}}"
    ],
    "project": [
        "pyproject.toml\n[project]\nname='a'\nrequires-python='>=3'\ndependencies=['b>1','a[gpu]']\noptional-dependencies.gpu=['c']\n"
        "[dependency-groups]\ndev=['d',{include-group='dev'}]\n[tool.uv]\nconflicts=[[{extra='gpu'},{group='x'}]]\n"
        "sources={b={git='https://a/b',rev='c'},c=[{index='i',extra='gpu'}]}\nindex=[{name='i',url='https://a/whl/cpu'}]",
        "uv.lock\n[[package]]\nname='a'\nsource={virtual='.'}\noptional-dependencies.gpu=[{name='b',extra=['x'],marker=\"extra == 'extra-1-a-gpu'\"}]\n"
        f"[[package]]\nname='b'\nversion='1'\nsource={{registry='https://a'}}\nwheels=[{{url='{url}',hash='sha256:00'}}]\ndependencies=[{{name='a'}}]",
        f"pylock.toml\nlock-version='1.0'\n[[packages]]\nname='a'\nmarker=\"'gpu' in extras\"\narchive={{url='{url}'}}\n"
        "[[packages]]\nname='b'\nversion='1'\nvcs={type='git',url='https://a/b',commit-id='c'}",
        "environment.yml\ndependencies:\n- python=3.10\n- c::pytorch=2.1.0=py3_cuda11.8\n- pytorch-cuda>=12.1\n- pip:\n  - a==1\n  - -e .",
    ],
    "profile": [(stored / "profile.json").read_text()],
    "rules": [(stored / "rules.json").read_text()],
    "loader-cache": [
        b"glibc-ld.so.cache1.1\1" + bytes(31) + b"H\0\0\0H" + bytes(15) + b"liba.so\0"
    ],
}
for parser, inputs in seeds.items():
    (folder / parser).mkdir(parents=True)
    for number, content in enumerate(
        [*inputs, *map(Path.read_bytes, FIXTURES.glob(f"fuzz/{parser}/*"))]
    ):
        (folder / parser / str(number)).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
