target_sources(lh_advisors PRIVATE apps.c limits.c lustre.c nccl.c nfs.c nvmeof.c plain.c profile.c ucx.c)
