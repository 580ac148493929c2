"""A backup must not bring back a user who has since been disabled, an old password or a revoked token."""

import json
from contextlib import suppress
from pathlib import Path

from edge.access import tokens, users
from hw.whole_file import write_whole

SECRETS = {users.FILE: ("user", "password"), tokens.FILE: ("token", "sha256")}


def keep_present_secrets(present: Path, restored: Path) -> list[str]:
    """Between two data folders. Returns what was kept, in words."""
    kept = []
    for file, (noun, secret) in SECRETS.items():
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # a lost or damaged file is why one restores
            now = {users.name_key(each["name"]): each[secret] for each in json.loads((present / file).read_bytes())}
            entries = json.loads((restored / file).read_bytes())
            for entry in entries:
                if (latest := now.get(users.name_key(entry["name"]), entry[secret])) != entry[secret]:
                    entry[secret] = latest
                    fate = "keeps the secret that was set since the backup" if latest else "stays locked out"
                    kept.append(f"The {noun} {entry['name']} {fate}.")
            if kept:
                write_whole(restored / file, json.dumps(entries, indent=1).encode(), private=True)
    return kept
