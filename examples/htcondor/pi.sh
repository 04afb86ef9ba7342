#!/bin/bash
echo "Job $cluster.$process is on $runningon, in $_CONDOR_JOB_IWD"
python3 pi.py "$@"
