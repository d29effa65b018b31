"""For tests of pictures: awkward names, and a headless Chromium that resolves no host name."""

import shutil
from contextlib import contextmanager

import pytest

MARKUP = [
    *("R&D <1>", 'a"b', "*", "^x$", "&lt;", "\\N", "$boxes", "]]>", "<!--", "{x}"),
    *("</script><script>alert(1)</script>", "'; DROP TABLE t; --"),
]
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@contextmanager
def chromium():
    """Playwright gives it a fresh profile each time."""
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield browser
        browser.close()
