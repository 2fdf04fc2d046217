find_package(OpenSSL 3.0 REQUIRED)
find_library(IPSEC_MB_LIBRARY IPSec_MB)

add_library(txtriage_sealing STATIC openssl_gcm.cc packets.cc passes.cc tls.cc)
# By their paths, so that users of the installed client need not find them first.
target_link_libraries(txtriage_sealing PRIVATE ${OPENSSL_SSL_LIBRARY} ${OPENSSL_CRYPTO_LIBRARY})
if(IPSEC_MB_LIBRARY)
  target_sources(txtriage_sealing PRIVATE aead_ipsec_mb.cc)
  target_link_libraries(txtriage_sealing PRIVATE ${IPSEC_MB_LIBRARY})
else()
  message(STATUS "Sealing with OpenSSL, which is slower: on x86-64, install libipsec-mb-dev")
  target_sources(txtriage_sealing PRIVATE aead_openssl.cc)
endif()

txtriage_test(aead_test SOURCES tests/aead_test.cc LIBRARIES txtriage_sealing OPTIONS -O0)
if(IPSEC_MB_LIBRARY)
  txtriage_test(openssl_aead_test SOURCES aead_openssl.cc openssl_gcm.cc tests/aead_test.cc
    LIBRARIES OpenSSL::Crypto OPTIONS -O0)
endif()
