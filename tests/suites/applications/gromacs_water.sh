#!/bin/sh -e
# 20 steps of a water box with non-bonded forces and PME on the device, against the CPU's potential energy.
cd "$(mktemp -d)"
export GMX_GPU_DISABLE_COMPATIBILITY_CHECK=1
printf '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spc.itp"\n[ system ]\nwater\n[ molecules ]\n' > topol.top
printf 'nsteps=20\ndt=0.001\ncoulombtype=PME\nrcoulomb=0.9\nrvdw=0.9\nnstenergy=10\nnstcalcenergy=10\n' > grompp.mdp
gmx solvate -cs -box 2.6 -o conf.gro -p topol.top > log 2>&1
gmx grompp -maxwarn 2 >> log 2>&1
for unit in cpu gpu; do
    gmx mdrun -s topol.tpr -deffnm $unit -nt 1 -nb $unit -pme "$([ $unit = gpu ] && echo "${1:-gpu}" || echo cpu)" -notunepme
    echo Potential | gmx energy -f $unit.edr -o $unit.xvg >> log 2>&1
done
{ tail -1 cpu.xvg; tail -1 gpu.xvg; } | awk '{ e[NR] = $2; print } END { exit !((e[2] / e[1] - 1) ^ 2 < 1e-6) }'
