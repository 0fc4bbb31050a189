/* SPDX-License-Identifier: GPL-2.0 */
/* The listeners and the single requests, as page/requests.js reads them. */
#ifndef OUTPUT_HTML_REQUESTS_DATA_H
#define OUTPUT_HTML_REQUESTS_DATA_H

#include "output/report.h"

/* As further members of a JSON object. Gives 0 or -ENOMEM. */
int requests_data_write(FILE *out, const struct report *report);

#endif
