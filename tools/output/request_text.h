/* SPDX-License-Identifier: GPL-2.0 */
/* Sentences about requests and calls. */
#ifndef OUTPUT_REQUEST_TEXT_H
#define OUTPUT_REQUEST_TEXT_H

#include "output/label.h"

/* "Requests to 127.0.0.1:80 (nginx)" or "Calls to 127.0.0.1:5432 (postgres, pid 7)" */
struct label request_title(const struct endpoint *endpoint);
/* The title, the rate and the latency, and what is open: one sentence or two. */
struct label request_headline(const struct endpoint_sum *sum);
/* The title, the rate, the median and the p99, for one line of a report. */
struct label request_brief(const struct endpoint_sum *sum);
/* The same with the address for a title, for one row of `top`. */
struct label request_digest(const struct endpoint_sum *sum);
/* Unanswered and untimed requests, dropped packets and handshakes. May be empty. */
struct label request_remarks(const struct endpoint_sum *sum);
/* "84 a second"; "2.5 a minute" */
struct label request_rate(const struct endpoint_sum *sum);

#endif
