# shellcheck shell=sh
# Read by each node's shell before its first command: sets MPI up, and starts sshd if the image has it.

_rai_share_variables() {
  # By sh, because bash writes a form that only bash reads.
  mkdir -p /run && /bin/sh -c 'unset PWD OLDPWD SHLVL _; export -p' >/run/rai-variables.new &&
    mv /run/rai-variables.new /run/rai-variables
}

# A variable beats Open MPI's files, so one is set only where the image has said nothing.
_rai_mpi_default() {
  printenv "$1_MCA_$2" >/dev/null ||
    grep -qs "^[[:space:]]*$2[[:space:]=]" "$_rai_prefix"/etc/*mca-params.conf /etc/openmpi/*mca-params.conf \
      ~root/.openmpi/mca-params.conf ~root/.prte/mca-params.conf ||
    export "$1_MCA_$2=$3"
}

if _rai_prefix=$(command -v mpirun); then
  _rai_prefix=$(readlink -f "$_rai_prefix")
  _rai_prefix=${_rai_prefix%/bin/*}
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  _rai_mpi_default OMPI orte_default_hostfile "$RAI_HOSTFILE"
  _rai_mpi_default OMPI rmaps_base_oversubscribe 1
  _rai_mpi_default OMPI hwloc_base_binding_policy none       # all nodes on a machine would choose its first cores
  _rai_mpi_default OMPI btl_vader_single_copy_mechanism none # which needs ptrace
  # The same in the words of Open MPI 5.
  _rai_mpi_default PRTE prte_default_hostfile "$RAI_HOSTFILE"
  _rai_mpi_default PRTE rmaps_default_mapping_policy :oversubscribe
  _rai_mpi_default PRTE hwloc_default_binding_policy none
fi

if _rai_sshd=$(PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin && command -v sshd); then
  _rai_share_variables
  mkdir -p /run/sshd /var/run/sshd ~root/.ssh
  # Ours goes first, because ssh keeps the first value that it reads.
  cat /.rai/ssh_config ~root/.ssh/config >~root/.ssh/config.new 2>/dev/null
  chmod 600 ~root/.ssh/config.new
  mv ~root/.ssh/config.new ~root/.ssh/config
  # sshd turns away a locked root, and runs each command with root's shell. `*` is no password either.
  grep -qs '^root:!' /etc/shadow && sed -i 's/^root:![^:]*/root:*/' /etc/shadow
  grep -qs '^root:.*sh$' /etc/passwd || sed -i '/^root:/s,[^:]*$,/bin/sh,' /etc/passwd
  "$_rai_sshd" -f /.rai/sshd_config
fi
true
