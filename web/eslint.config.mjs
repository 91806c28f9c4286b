import tseslint from "typescript-eslint";

const markup = "/^(innerHTML|outerHTML|insertAdjacentHTML|dangerouslySetInnerHTML)$/";

export default tseslint.config({ ignores: ["bundle"] }, tseslint.configs.strict, {
  rules: {
    "no-restricted-syntax": [
      "error",
      { selector: `[name=${markup}]`, message: "The user's text must never become markup." },
    ],
  },
});
