"""Aravis's fake camera, inside this process. Nothing searches USB or the network."""

import re

import numpy as np
import pytest

FORMATS = {"Mono12": 0x01100005, "BayerGR12": 0x01100010}
FEATURES = """
<Float Name="Gain"><Value>12</Value><Min>0</Min><Max>24</Max><Unit>dB</Unit></Float>
<Boolean Name="GammaEnable"><pValue>GammaSwitch</pValue></Boolean>
<Integer Name="GammaSwitch"><Value>1</Value></Integer>
<Enumeration Name="ExposureAuto">
<EnumEntry Name="Off"><Value>0</Value></EnumEntry><EnumEntry Name="Continuous"><Value>1</Value></EnumEntry>
<Value>1</Value></Enumeration>
<Float Name="ResultingFrameRate"><Value>120</Value></Float>
"""


class FakeGenicam:
    """`opened` is the camera that a driver last opened, and `sensor` its far side."""

    def __init__(self, monkeypatch, folder, colour):
        try:
            from hw.cameras.aravis import Aravis
        except ImportError:
            pytest.skip("Aravis or PyGObject is not installed: run scripts/install-test-tools")
        for interface in "USB3Vision", "GigEVision":
            Aravis.disable_interface(interface)
        Aravis.enable_interface("Fake")
        self._aravis, self._colour, self._description = Aravis, colour, folder / "camera.xml"
        self._new, self.own_picture = Aravis.Camera.new, Aravis.Buffer.get_data
        self._rng = np.random.default_rng(0)
        self.plugged_in, self.openings = True, 0
        self.plain = self._plain_description()
        entries = "".join(f'<EnumEntry Name="{name}"><Value>{n}</Value></EnumEntry>' for name, n in FORMATS.items())
        current = self.plain.replace("<pValue>PixelFormatRegister", f"{entries}<pValue>PixelFormatRegister")
        self.describe(current.replace("<Inc>1</Inc>", "<Inc>4</Inc>").replace("<Port ", f"{FEATURES}<Port "))
        monkeypatch.setattr(Aravis.Camera, "new", self._open)
        monkeypatch.setattr(Aravis.Buffer, "get_data", lambda buffer: self._scene(buffer))

    def describe(self, description):
        self._description.write_text(re.sub(r"<Min>1</Min>(?=\s*<pMax>Sensor)", "<Min>16</Min>", description))
        self._aravis.set_fake_camera_genicam_filename(str(self._description))

    def _plain_description(self):
        from gi.repository import Gio

        return Gio.resources_lookup_data("/org/aravis/arv-fake-camera.xml", 0).get_data().decode()

    def _open(self, name):
        self.opened = self._new(name if self.plugged_in else "absent")
        self.sensor, self.openings = self.opened.get_device().get_fake_camera(), self.openings + 1
        return self.opened

    def _scene(self, buffer):
        """In place of its own picture, which is a ramp, and which Python cannot paint over."""
        name, (red, green, blue) = self.opened.get_pixel_format_as_string(), self._colour
        cells = {"BayerRG": [[red, green], [green, blue]], "BayerGR": [[green, red], [blue, green]]}
        bits, repeats = int(re.search(r"\d+", name)[0]), (buffer.get_image_height() // 2, buffer.get_image_width() // 2)
        scene = np.tile(cells.get(name[:7], [[128] * 2] * 2), repeats) << bits - 8
        return (scene + self._rng.integers(2, size=scene.shape)).astype("u1" if bits == 8 else "<u2").tobytes()
