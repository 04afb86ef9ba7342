"""`rai condor`: HTCondor's submit files as a front end to ordinary jobs. The services know nothing of it."""
