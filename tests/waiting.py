import time

PATIENCE_S = 60


def wait_until(condition, patience_s=PATIENCE_S):
    give_up_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < give_up_s, "waited in vain"
        time.sleep(0.01)
    return result
