lh_layer(engine USES base wire host transport LIBRARIES PkgConfig::sodium Threads::Threads
         SOURCES admission.c bandwidth.c channel.c client.c end.c end_result.c far_end.c intervals.c key.c keyring.c
                 latency.c messages.c meter.c monitor.c network.c plan.c probe.c quantiles.c rate.c record.c
                 reservations.c responder.c run.c server.c service.c session.c sign_in.c worker.c workers.c)
target_link_libraries(lh_engine PUBLIC PkgConfig::jansson)
target_compile_definitions(lh_engine PRIVATE LH_VERSION="${PROJECT_VERSION}")
