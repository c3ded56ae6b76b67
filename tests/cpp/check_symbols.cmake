# Fails if an object compiled for one instruction set defines a function that the linker could pick
# for other code. See Note [One copy per instruction set].

execute_process(COMMAND ${NM} --demangle --defined-only --extern-only ${OBJECTS}
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] [^\n]*" functions "${listing}")
if(NOT functions)
  message(FATAL_ERROR "nm listed no functions")
endif()
list(FILTER functions EXCLUDE REGEX "sorus::cpu::${ISA}::")
if(functions)
  message(FATAL_ERROR "Compiled for ${ISA}, but shared with other code: ${functions}")
endif()
