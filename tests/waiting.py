import time

PATIENCE_S = 60


def wait_until(condition, patience_s=PATIENCE_S):
    give_up_s, pause_s = time.monotonic() + patience_s, 0.005
    while not (result := condition()):
        assert time.monotonic() < give_up_s, "waited in vain"
        time.sleep(pause_s := min(1.5 * pause_s, 0.03))
    return result
