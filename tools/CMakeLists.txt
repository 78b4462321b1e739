# The command.
add_subdirectory(kit)
