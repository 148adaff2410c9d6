add_library(nccl-net-tactus MODULE chain.c collnet.c net.c profiler.c tickets.c withdraw.c)
target_link_libraries(nccl-net-tactus PRIVATE tactus_shim)

tactus_link_for_jobs(nccl-net-tactus)
target_link_options(nccl-net-tactus PRIVATE
  # Our tables are ours, even in a process where a vendor's of the same names are global.
  LINKER:-Bsymbolic
  # For withdraw.c.
  LINKER:-z,separate-code
  LINKER:-z,now)

tactus_install_for_jobs(nccl-net-tactus)
