"""Evaluate embeddings by kNN. Here they are principal components of scikit-learn's digits."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split

from nearkin import KNeighborsClassifierCV

X_train, X_test, y_train, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)

for size in (4, 8, 32):
    embed = PCA(size, random_state=0).fit(X_train).transform
    # The usual protocol: cosine distance, and votes weighted at a temperature of 0.07.
    # k is chosen on the training rows, so the test score stays honest.
    knn = KNeighborsClassifierCV(ks=[10, 20, 100, 200], metric="cosine", weights="exponential")
    knn.fit(embed(X_train), y_train)
    accuracy = knn.score(embed(X_test), y_test)
    print(f"{size:2} dimensions: k = {knn.n_neighbors_}, test accuracy {accuracy:.1%}")
