tactus_library(steered SOURCES flow_label.c steered.c LINKS tactus_client)
