add_executable(train_mlp train_mlp.cpp)
target_link_libraries(train_mlp PRIVATE Sorus::sorus)
