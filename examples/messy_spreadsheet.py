"""From a messy spreadsheet export to saved predictions. The customers are made up."""

from pathlib import Path

import numpy as np

import nearkin

random = np.random.default_rng(0)
lines = ["Customers, autumn export;;;;", "", "Customer ID;Joined;Monthly spend;Plan;Left"]
for number in range(400):
    spend, plan = random.gamma(4, 12), random.choice(["Basic", "Plus", "Café"])
    left = "yes" if spend + 25 * (plan == "Plus") + random.normal(0, 8) < 45 else "no"
    typed = "n/a" if random.random() < 0.05 else f"{spend:.2f}".replace(".", ",")
    joined = f"{random.integers(1, 29):02}.{random.integers(1, 13):02}.2025"
    lines.append(f"C-{number:04};{joined};{typed};{plan};{left}")
Path("customers.csv").write_text("\n".join(lines), encoding="cp1252")

# The same as: nearkin fit customers.csv --target Left -o churn.npz --report churn.html
model = nearkin.TableModel("Left").fit("customers.csv")
print(*model.notices_, sep="\n")
print(f"Accuracy on held-out rows: {nearkin.summarise(model)['score']:.1%}")
nearkin.save(model, "churn.npz")

# Next month, in another program:
model = nearkin.load("churn.npz")
new = {"Joined": ["15.11.2025"] * 2, "Monthly spend": [19.5, 9500], "Plan": ["Basic", "Plus"]}
answers = model.answer(new, unsure_below=0.8)
for row, prediction in enumerate(answers.predictions):
    print(
        f"Left: {prediction}; unsure: {answers.unsure[row]}; unfamiliar: {answers.unfamiliar[row]}"
    )
