cpdef bytes encode_value(object value, int level, object limits, bint lone, dict stand_ins=*)
