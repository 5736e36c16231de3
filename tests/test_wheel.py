import shutil
import subprocess
import sys
import zipfile

import httpx

from scripts.client import Tab, card, desk
from tests.serving import ROOT, program


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        files = {path.relative_to(source).as_posix() for path in (source / "playground").rglob("*") if path.is_file()}
        assert files <= set(wheel.namelist())
        wheel.extractall(site := tmp_path / "site")
    script = "import os, playground.cli as cli; assert cli.__file__.startswith(os.getcwd()); cli.main()"
    with program("serve", "--model", "pocket", command=(sys.executable, "-c", script), cwd=site) as url:
        assert "static/main.js" in httpx.get(url, trust_env=False).text
        *_, last = Tab(url).run(desk(card("What is 17 + 25?"), think="on", settings={"temperature": 0}))
    assert last["reply"]["thought"] and "42" in last["reply"]["html"]
