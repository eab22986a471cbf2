target_sources(lh_transport PRIVATE
    agenda.c congestion.c frames.c link.c network.c nic.c requester.c responder.c ring.c sequence.c
    shared_link.c sim.c sim_path.c)
target_link_libraries(lh_transport PRIVATE PkgConfig::compression)
