"""A pytest plugin that has another Python's OpenCV draw all text, so that simulated parts are the same on each stack.

OpenCV 4 draws `putText` in a stroke font, and OpenCV 5 in an outline font. Run as a program, this does that drawing.
"""

import os
import pickle
import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session", autouse=True)
def borrowed_lettering():
    command, turn = [os.environ["LETTERING_PYTHON"], __file__], threading.Lock()

    def ask(*request):
        with turn:
            pickle.dump([each.item() if isinstance(each, np.generic) else each for each in request], other.stdin)
            other.stdin.flush()
            return pickle.load(other.stdout)

    def put_text(image, *arguments):
        image.flat = np.frombuffer(ask("putText", image.tobytes(), image.shape, *arguments), np.uint8)
        return image

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        cv2.putText, cv2.getTextSize = put_text, lambda *arguments: ask("getTextSize", *arguments)
        yield


def answer(function, *arguments):
    """Pixels travel as bytes, since numpy 1 cannot read numpy 2's pickles."""
    if function == "getTextSize":
        return cv2.getTextSize(*arguments)
    pixels, shape, *rest = arguments
    return cv2.putText(np.frombuffer(pixels, np.uint8).reshape(shape).copy(), *rest).tobytes()


if __name__ == "__main__":
    while sys.stdin.buffer.peek():
        pickle.dump(answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()
