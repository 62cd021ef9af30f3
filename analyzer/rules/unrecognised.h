/* An error in words that no table has is no sign of health. */
#pragma once

#include "analyzer/rules/endings/job_ending.h"
#include "analyzer/rules/verdict.h"

/* Makes a verdict of `none` `unknown`, if what ended the job came of the GPU's side all the same.
 */
void doubt_unrecognised_error(struct verdict *verdict, const struct run *run,
                              const struct job_ending *ending);
