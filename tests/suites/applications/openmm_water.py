"""Compares the forces in a water box with those of OpenMM's reference platform."""

import sys

import numpy as np
import openmm as mm
from openmm import app

steps, precision = int((sys.argv[1:] or [10])[0]), (sys.argv[2:] or ["single"])[0]
field = app.ForceField("tip3p.xml")
box = app.Modeller(app.Topology(), [])
box.addSolvent(field, boxSize=mm.Vec3(3.5, 3.5, 3.5))
system = field.createSystem(
    box.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9, constraints=app.HBonds
)


def context(name, properties):
    c = mm.Context(
        system,
        mm.LangevinMiddleIntegrator(300, 1, 0.001),
        mm.Platform.getPlatformByName(name),
        properties,
    )
    c.setPositions(box.positions)
    return c


def forces(c):
    return c.getState(getForces=True).getForces(asNumpy=True)._value


device = context("OpenCL", {"OpenCLPlatformIndex": "0", "DeviceIndex": "0", "Precision": precision})
reference = context("Reference", {})
for _ in range(2):
    reference.setPositions(device.getState(getPositions=True).getPositions())
    want = forces(reference)
    error = np.linalg.norm(forces(device) - want) / np.linalg.norm(want)
    print(system.getNumParticles(), "atoms, force error", error, flush=True)
    assert error < 2e-3
    device.getIntegrator().step(steps // 2)
