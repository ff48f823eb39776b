"""Tokens and signatures, verified by `openssl` and `ssh-keygen` with the reviewer's keys and no others.

A record's bytes reach those programs as files with fixed names. Only three values reach a command line,
none of which can pass for an option or a path: a hash, a count of seconds, and a well-formed identity.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from replay.errors import CannotCheck, Disagreement

NAMESPACE = "rosetta-capsule-attestation"
STAMP = re.compile(
    r"(\w{3} [ \d]\d [\d:]{8})(?:\.\d+)? (2\d{3}) GMT\nAccuracy: (?:0x(\w{1,8}) sec|unspecified)"
)
TIMEOUT = 60  # Seconds.


@dataclass(frozen=True)
class Keys:
    authority: bytes | None = None  # Certificates, in PEM.
    signers: bytes | None = None  # An allowed_signers file.

    def check_usable(self) -> None:
        """So that a fault in the reviewer's files or programs is never blamed on a record."""
        if self.authority is not None:
            passed, _ = _run("openssl crl2pkcs7 -nocrl -certfile authority", authority=self.authority)
            if not passed or b"CERTIFICATE-----" not in self.authority:
                raise CannotCheck("keys", "--authority", "expected a file of certificates in PEM")
        if self.signers is not None:
            entries = re.findall(rb"(?m)^[ \t]*([^#\s].*)", self.signers)
            keys = [key[1] for entry in entries if (key := re.search(rb"\s(\S+\s+AAAA\S+)", entry))]
            _, said = _run("ssh-keygen -l -f keys", keys=b"\n".join([*keys, b""]))
            if not entries or said.count(" SHA256:") < len(entries):
                problem = "expected on each line an identity and its key, as in 'name ssh-ed25519 AAAA...'"
                cause = f"; ssh-keygen says: {_last(said)}" if keys and " SHA256:" not in said else ""
                raise CannotCheck("keys", "--signers", problem + cause)

    def existed_by(self, token: bytes, digest: str, where: str) -> str:
        """The instant by which, on the word of a trusted authority, bytes of this SHA-256 existed."""
        _, fields = _run("openssl ts -reply -token_in -in token -token_out -text", token=token)
        if not (stamp := STAMP.match(fields.partition("\nTime stamp: ")[2])):
            raise Disagreement("time stamp", where, f"not a readable token: {_last(fields)}")
        time = datetime.strptime(f"{stamp[1]} {stamp[2]}", "%b %d %H:%M:%S %Y").replace(tzinfo=UTC)
        # Certificates are judged as of the token's own time, so that a record outlives them.
        # `openssl ts` trusts only -CAfile, and never the system's store.
        passed, said = _run(
            f"openssl ts -verify -token_in -in token -digest {digest} -attime {int(time.timestamp())}"
            " -CAfile authority -untrusted authority -partial_chain",
            token=token,
            authority=self.authority or b"",
        )
        if not passed and "Verification: FAILED" not in said:
            raise CannotCheck(
                "keys", "openssl", f"it could not run the check (LibreSSL cannot): {_last(said)}"
            )
        if not passed:
            raise Disagreement("time stamp", where, f"it does not verify with --authority: {_last(said)}")
        return f"{time + timedelta(seconds=int(stamp[3] or '0', 16) + 2):%Y-%m-%dT%H:%M:%SZ}"

    def verify_signature(self, message: bytes, signature: bytes, identity: str, where: str) -> None:
        command = f"ssh-keygen -Y verify -f signers -I {identity} -n {NAMESPACE} -s signature"
        passed, said = _run(command, message, signers=self.signers or b"", signature=signature)
        if not passed and "Could not verify signature" not in said:
            raise CannotCheck("keys", "ssh-keygen", f"it could not run the check: {_last(said)}")
        if not passed:
            problem = f"not a signature of the attestation by a key that --signers lists for {identity}"
            raise Disagreement("signature", where, problem)


def _last(output: str) -> str:
    """A program's last line, without OpenSSL's error codes and source paths."""
    return re.sub(r"^\w+:error(:[^:]*){3}:|:[^:]*\.c:\d+", "", output.strip().rpartition("\n")[2][-300:])


def _run(command: str, stdin: bytes = b"", /, **files: bytes) -> tuple[bool, str]:
    """Whether the program succeeded in a folder of just these files, and its output and errors."""
    import shutil  # Most checks have no keys, and these are slow to import.
    import subprocess
    import tempfile

    name, *arguments = command.split()
    if not (program := shutil.which(name)):
        raise CannotCheck("keys", name, "the program is missing; install it, or use the replay image")
    with tempfile.TemporaryDirectory() as folder:
        for file, content in files.items():
            Path(folder, file).write_bytes(content)
        ended = subprocess.run(
            [Path(program).absolute(), *arguments],
            cwd=folder,
            input=stdin,
            capture_output=True,
            timeout=TIMEOUT,
        )
    return ended.returncode == 0, (ended.stdout + ended.stderr).decode(errors="replace").replace("\r", "")
