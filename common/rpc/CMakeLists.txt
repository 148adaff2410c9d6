tactus_library(rpc
  SOURCES
    authenticator.c channel.c control.c endpoints.c handshake.c identity.c key.c key_folder.c
    key_lookup.c keyring.c local_users.c socket_file.c socket_owner.c
  LINKS tactus_gate tactus_input tactus_wire PkgConfig::SODIUM PkgConfig::ZMQ)
