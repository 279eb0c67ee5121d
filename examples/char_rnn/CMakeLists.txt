add_executable(char_rnn main.c model.c options.c text.c trainer.c)
target_link_libraries(char_rnn PRIVATE graphtree_nn m)
