// SPDX-License-Identifier: GPL-2.0
// For the page of the HTML report. Its files are joined into one script, so each
// names what it takes from the others in "global", and gives in "exported".
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
	js.configs.recommended,
	{
		languageOptions: {
			ecmaVersion: 2022,
			sourceType: "script",
			globals: globals.browser,
		},
		rules: {
			"eqeqeq": "error",
			"no-eval": "error",
			"no-implied-eval": "error",
			"no-var": "error",
			"prefer-const": "error",
			// A target's names must enter the document only as text.
			"no-restricted-properties": ["error",
				{ property: "innerHTML" },
				{ property: "outerHTML" },
				{ property: "insertAdjacentHTML" },
			],
		},
	},
];
