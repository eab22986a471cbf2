target_sources(lh_tools PRIVATE bw.c bw_capture.c bw_result.c bw_view.c connection.c lat.c lat_view.c measure.c
                                run_capture.c run_json.c ssh.c)
