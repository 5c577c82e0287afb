#!/bin/sh
# Runs a command, and stays until SIGTERM even if the command ends. The lab takes
# a replica for dead once its first process ends, which with USR2 is the plan.
trap 'trap - TERM; kill 0' TERM
"$@" &
sleep 86400 &
wait
