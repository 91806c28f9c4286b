"""Recovers a word from a hash that this script has just made. Arguments are hashcat modes."""

import hashlib
import subprocess
import sys
import tempfile

import bcrypt

HASHES = {
    "1700": hashlib.sha512(b"tile").hexdigest(),
    "3200": bcrypt.hashpw(b"tile", bcrypt.gensalt(4)).decode(),
}
with tempfile.NamedTemporaryFile("w") as words:
    print("grid", "tile", "lane", sep="\n", file=words, flush=True)
    for mode in sys.argv[1:] or HASHES:
        options = ["-d", "1", "-D", "1,2", "--quiet"]
        options += [f"--{it}-disable" for it in ("potfile", "restore", "logfile", "hwmon")]
        out = subprocess.run(
            ["hashcat", "-m", mode, *options, HASHES[mode], words.name],
            stdout=subprocess.PIPE,
            text=True,
        ).stdout
        print(mode, out.strip()[-200:], flush=True)
        assert HASHES[mode] + ":tile" in out
