"""A shell in a private tmux, to type into and read the screen of."""

import os
import re
import shlex
import subprocess
import time

from harness import HEAPTOP, TIMEOUT, Process, children, tool, wait_until


class Terminal:
    def __init__(self, folder, width=80, height=24):
        self._tmux = [tool("tmux"), "-u", "-f", "/dev/null", "-S", folder / "tmux"]
        Process(*self._tmux, "-D", env={"LC_ALL": "C.UTF-8", "NO_COLOR": ""})
        wait_until((folder / "tmux").exists, "tmux")
        self.tmux("set", "-g", "status", "off")
        self.tmux("new-session", "-d", "-x", width, "-y", height, "env", "PS1=$ ", "sh")
        self.wait_for(r"^\$")

    def tmux(self, *words):
        return subprocess.run([str(word) for word in (*self._tmux, *words)], check=True,
                              stdout=subprocess.PIPE, timeout=TIMEOUT).stdout.decode()

    def show(self, variable):
        return self.tmux("display", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def run(self, line):
        self.press("-l", line)
        self.press("Enter")

    def heaptop(self, *arguments, before=""):
        """Runs it, to be followed by "status N"."""
        self.run(f"{before} {shlex.join(map(str, (HEAPTOP, *arguments)))}; echo status $?")

    def signal(self, number):
        [heaptop] = children(self.show("pane_pid"))
        os.kill(heaptop, number)

    def modes(self):
        """All that a full-screen program has to put back."""
        stty = subprocess.check_output(["stty", "-g", "-F", self.show("pane_tty")])
        return stty, *map(self.show, ["alternate_on", "cursor_flag", "keypad_cursor_flag"])

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *["-e"] * styled)

    def wait_for(self, *patterns, without=None):
        """The screen, once it matches all of these."""
        deadline = time.monotonic() + TIMEOUT
        while True:
            screen = self.screen()
            if (all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns)
                    and not (without and re.search(without, screen, re.MULTILINE))):
                return screen
            assert time.monotonic() < deadline, f"no {patterns} without {without} in\n{screen}"
            time.sleep(0.02)
