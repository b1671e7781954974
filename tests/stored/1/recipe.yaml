instruction: Be brief.
questions: ["Describe a(n) {}"]
samples: 2
temperature: 0.99
max_tokens: 50
