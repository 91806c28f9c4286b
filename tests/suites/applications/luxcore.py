"""Path-traces a lit floor with OpenCL and on the CPU, and compares the mean brightness."""

import time

import numpy as np
import pyluxcore as lux

lux.Init()


def render(engine):
    scene, p = lux.Scene(), lux.Properties()
    p.SetFromString("""scene.camera.lookat.orig = 0 -3 2
        scene.camera.lookat.target = 0 0 0
        scene.materials.m.type = matte
        scene.materials.m.kd = .7 .4 .2
        scene.objects.floor.material = m
        scene.objects.floor.vertices = -1 -1 0 1 -1 0 1 1 0 -1 1 0
        scene.objects.floor.faces = 0 1 2 2 3 0
        scene.lights.sky.type = constantinfinite""")
    scene.Parse(p)
    p = lux.Properties()
    p.SetFromString(f"""renderengine.type = {engine}
        film.width = 48
        film.height = 48
        film.hw.enable = 0
        opencl.platform.index = 0
        opencl.cpu.use = 1
        opencl.gpu.use = 1
        opencl.native.threads.count = 0
        opencl.task.count = 8192
        native.threads.count = 1
        batch.haltspp = 8""")
    session = lux.RenderSession(lux.RenderConfig(p, scene))
    session.Start()
    while not session.HasDone():
        time.sleep(0.3)
        session.UpdateStats()
    session.Stop()
    pixels = np.zeros(48 * 48 * 3, "f")
    session.GetFilm().GetOutputFloat(lux.FilmOutputType.RGB, pixels)
    return pixels.mean()


want, got = render("PATHCPU"), render("PATHOCL")
print(want, got)
assert abs(got / want - 1) < 0.05
