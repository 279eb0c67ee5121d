# What a reader copies: the hello-world, and the samples in the documents.
if(TARGET hello)
  add_test(NAME example_hello COMMAND sh -c [[output=$("$0") && test "$output" = "$(printf 'tracing\n1024 2048 3072')"]]
    $<TARGET_FILE:hello>)
  set_tests_properties(example_hello PROPERTIES LABELS "cpu;docs")
endif()
